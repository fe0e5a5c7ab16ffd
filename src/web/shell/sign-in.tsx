import { type FormEvent, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";
import { codeOf, send } from "../api.ts";
import { Button } from "../ui/buttons.tsx";

export function SignIn() {
  const [error, setError] = useState<string>();
  async function onSubmit(event: FormEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    const token = String(new FormData(event.currentTarget).get("token")).trim();
    try {
      await send("/api/sign-in", { method: "POST", headers: { "x-api-key": token.replace(/[^\x21-\x7e]/g, "?") } });
      location.reload();
    } catch (thrown) {
      setError(codeOf(thrown) === "UNAUTHORIZED" ? "That token is wrong." : messageOf(thrown));
    }
  }
  return (
    <main className="page">
      <form className="stack" onSubmit={onSubmit}>
        <h1>You are not signed in</h1>
        <p className="muted">
          Open the link that pi-web printed when it started, or run <code>pi-web token</code> and paste the token here.
        </p>
        <label>
          Token <input name="token" type="password" autoComplete="current-password" required />
        </label>
        {error && (
          <p className="error-text" role="alert">
            {error}
          </p>
        )}
        <div>
          <Button kind="primary" type="submit">
            Sign in
          </Button>
        </div>
      </form>
    </main>
  );
}
