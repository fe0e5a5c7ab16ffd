import * as z from "zod";
import type { AgentRouteInfo } from "../protocol/agent.ts";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import { ErrorResponse } from "../protocol/http.ts";
import type { Endpoint } from "./endpoint.ts";

type Schema = z.core.JSONSchema.BaseSchema;
type Operation = Omit<Endpoint, "handle" | "query" | "body" | "form" | "response"> & {
  query?: Schema;
  body?: Schema;
  form?: Schema;
  response: Schema;
};

const WITH_TOKEN = [{ bearer: [] }, { apiKey: [] }];

/** The OpenAPI document of the endpoints, and of the routes that the command's agent declares. */
export function describeApi(endpoints: readonly Endpoint[], routes: readonly AgentRouteInfo[], basePath: string) {
  const schemas: Record<string, Schema> = {};
  /** A schema that refers to its own parts can do so only from a known place in the document. */
  const placed = (schema: Schema): Schema => {
    const json = JSON.stringify(schema);
    if (!json.includes('"$ref":"#')) return schema;
    const name = `Schema${Object.keys(schemas).length + 1}`;
    schemas[name] = JSON.parse(json.replaceAll('"$ref":"#', `"$ref":"#/components/schemas/${name}`));
    return { $ref: `#/components/schemas/${name}` };
  };
  const contentOf = (schema: Schema, type = "application/json") => ({ [type]: { schema: placed(schema) } });

  const describe = ({
    method,
    path,
    summary,
    query,
    body,
    form,
    response,
    status = 200,
    contentType,
    open,
  }: Operation) => ({
    operationId: `${method.toLowerCase()}${toTemplate(path)
      .replace(/\W+/g, (mark) => (mark.includes("{") ? "_by_" : mark === "-" ? "-" : "_"))
      .replace(/_$/, "")}`,
    summary,
    ...(open && { security: open === "local" ? [...WITH_TOKEN, {}] : [] }),
    parameters: [
      ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(query?.properties ?? {}).map(([name, schema]) => ({
        name,
        in: "query",
        required: query?.required?.includes(name) ?? false,
        schema: JSON.stringify(schema).includes('"$ref"') ? {} : schema,
      })),
    ],
    requestBody: form ? { content: contentOf(form, "multipart/form-data") } : body && { content: contentOf(body) },
    responses: {
      [status]: { description: summary, content: contentOf(response, contentType) },
      default: { $ref: "#/components/responses/Error" },
    },
  });

  const byPath = Map.groupBy([...endpoints.map(fromEndpoint), ...routes.flatMap(fromRoute)], ({ path }) =>
    toTemplate(path),
  );
  const operations = (list: Operation[]) =>
    Object.fromEntries(list.map((one) => [one.method.toLowerCase(), describe(one)]));
  return {
    openapi: "3.1.0",
    info: { title: "pi-web", version: PROTOCOL_VERSION },
    servers: [{ url: basePath || "/" }],
    security: WITH_TOKEN,
    paths: Object.fromEntries([...byPath].map(([path, list]) => [path, operations(list)])),
    components: {
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer" },
        apiKey: { type: "apiKey", in: "header", name: "x-api-key" },
      },
      responses: { Error: { description: "A coded error", content: contentOf(toSchema(enveloped(ErrorResponse))) } },
      schemas,
    },
  };
}

function fromEndpoint({ query, body, form, response, ...rest }: Endpoint): Operation {
  return {
    ...rest,
    query: query && toSchema(query),
    body: body && toSchema(body),
    form: form && toSchema(form),
    response: toSchema(rest.contentType ? response : enveloped(response)),
  };
}

function fromRoute({ name, methods, description, query, body = {}, result = {} }: AgentRouteInfo): Operation[] {
  return ["/agent-routes", "/api/sessions/:id/agent-routes"].flatMap((base) =>
    methods.map((method) => ({
      method,
      path: `${base}/${name}`,
      summary: description ?? `The agent's route ${name}`,
      query,
      body: method === "POST" ? body : undefined,
      response: result,
      open: "local" as const,
    })),
  );
}

function toTemplate(path: string): string {
  return path.replace(/:(\w+)(\{[^}]*\})?/g, "{$1}");
}

function enveloped(schema: z.ZodType): z.ZodType {
  return schema instanceof z.ZodObject ? schema.extend({ protocolVersion: z.string() }) : schema;
}

function toSchema(schema: z.ZodType): Schema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}
