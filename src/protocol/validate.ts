import type * as z from "zod";
import { type ErrorCode, PiWebError } from "./errors.ts";

/** The parsed value, or an error that names each field at fault. */
export function validate<S extends z.ZodType>(
  schema: S,
  value: unknown,
  code: ErrorCode = "VALIDATION_FAILED",
): z.output<S> {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues
    .flatMap((issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => ({ path: [...issue.path, key.slice(0, 100)], message: "is not a known field" }))
        : issue,
    )
    .slice(0, 10)
    .map(({ path, message }) => ({ field: path.join(".") || "(root)", message }));
  const message = issues.map((issue) => `${issue.field}: ${issue.message}`).join("; ");
  throw new PiWebError(code, message, { fields: [...new Set(issues.map(({ field }) => field))] });
}

/** For a fault that no schema can see. */
export function invalid(field: string, message: string): PiWebError {
  return new PiWebError("VALIDATION_FAILED", `${field}: ${message}`, { fields: [field] });
}
