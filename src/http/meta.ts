import * as z from "zod";
import { PiObject } from "../protocol/agent.ts";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import { Ack, ErrorResponse } from "../protocol/http.ts";
import { ACK, type Endpoint, endpoint } from "./endpoint.ts";
import { json, jsonText } from "./response.ts";

export function metaEndpoints(all: readonly Endpoint[]): Endpoint[] {
  return [
    endpoint(
      "POST /api/sign-in",
      { summary: "Trade the token for a browser's cookie", response: Ack },
      ({ c, access }) => json(ACK, 200, { "Set-Cookie": access.signIn(c.env.incoming.headers) }),
    ),
    endpoint("GET /api/health", { summary: "Whether the host is up", response: Ack, open: "anyone" }, () => ACK),
    endpoint(
      "GET /api/openapi.json",
      { summary: "This document", response: PiObject, contentType: "application/json" },
      () => jsonText(JSON.stringify(describeApi(all))),
    ),
  ];
}

function describeApi(endpoints: readonly Endpoint[]) {
  const byPath = Map.groupBy(endpoints, ({ path }) => path.replace(/:(\w+)(\{.*\})?/g, "{$1}"));
  const operations = (list: Endpoint[]) =>
    Object.fromEntries(list.map((one) => [one.method.toLowerCase(), describe(one)]));
  return {
    openapi: "3.1.0",
    info: { title: "pi-web", version: PROTOCOL_VERSION },
    security: [{ bearer: [] }, { apiKey: [] }],
    paths: Object.fromEntries([...byPath].map(([path, list]) => [path, operations(list)])),
    components: {
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer" },
        apiKey: { type: "apiKey", in: "header", name: "x-api-key" },
      },
      responses: { Error: { description: "A coded error", content: contentOf(enveloped(ErrorResponse)) } },
    },
  };
}

function describe({ path, summary, query, body, form, response, status = 200, contentType, open }: Endpoint) {
  const { properties = {}, required = [] } = query ? toSchema(query) : {};
  return {
    summary,
    ...(open && { security: open !== "local" ? [] : [{ bearer: [] }, { apiKey: [] }, {}] }),
    parameters: [
      ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody: form ? { content: contentOf(form, "multipart/form-data") } : body && { content: contentOf(body) },
    responses: {
      [status]: { description: summary, content: contentOf(contentType ? response : enveloped(response), contentType) },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

function enveloped(schema: z.ZodType): z.ZodType {
  return schema instanceof z.ZodObject ? schema.extend({ protocolVersion: z.string() }) : schema;
}

function contentOf(schema: z.ZodType, type = "application/json") {
  return { [type]: { schema: toSchema(schema) } };
}

function toSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}
