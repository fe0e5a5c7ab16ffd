import { expect, test } from "vitest";
import { itemsOfHistory } from "../../src/web/session/items.ts";

test("calls that share an id in different replies each show their own result", () => {
  const history = ["first", "second"].flatMap((content) => [
    { role: "assistant", content: [{ type: "toolCall", id: "call_0", name: "t" }] },
    { role: "toolResult", toolCallId: "call_0", content },
  ]);
  expect(itemsOfHistory(history).map(({ output }) => output.content[0].text)).toEqual(["first", "second"]);
});
