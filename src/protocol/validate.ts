import type * as z from "zod";
import { type ErrorCode, type PiWebError, refusalOf } from "./errors.ts";

/** The parsed value, or an error that names each field at fault. */
export function validate<S extends z.ZodType>(
  schema: S,
  value: unknown,
  code: ErrorCode = "VALIDATION_FAILED",
): z.output<S> {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues.flatMap((issue) =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((key) => ({ path: [...issue.path, key.slice(0, 100)], message: "is not a known field" }))
      : issue,
  );
  throw refusalOf(issues, code);
}

/** For a fault that no schema can see. */
export function invalid(field: string, message: string): PiWebError {
  return refusalOf([{ path: [field], message }]);
}
