import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { Answer } from "../../protocol/events.ts";
import type { RequestParams } from "../../protocol/frames.ts";
import { ai, pi } from "../pi.ts";
import { type Bridge, type BridgeContext, jsonResult } from "./bridge.ts";

const OTHER = "Something else…";
const PLAN_CHOICES = { Approve: "approve", "Ask for changes": "edit", Reject: "cancel" } as const;
const UNANSWERED: Answer = { action: "cancel", response: "There was no answer." };

interface Question {
  question: string;
  options?: string[];
  type?: unknown;
}

/** The tools with which an agent asks a question or submits a plan: to its parent if it has one, else to the person. */
export function questionsBridge({ host, request }: BridgeContext): Bridge {
  if (!request.hosted) return {};
  const { hasParent } = request.hosted;
  const { Type } = ai;
  const waiting = new Map<string, (answer: Answer) => void>();

  async function askParent(question: RequestParams<"ask_parent">, signal?: AbortSignal): Promise<Answer> {
    const eventId = await host.ask("ask_parent", question);
    const { promise, resolve } = Promise.withResolvers<Answer>();
    const giveUp = () => resolve(UNANSWERED);
    waiting.set(eventId, resolve);
    signal?.addEventListener("abort", giveUp);
    if (signal?.aborted) giveUp();
    return promise.finally(() => {
      waiting.delete(eventId);
      signal?.removeEventListener("abort", giveUp);
    });
  }

  const askQuestion = pi.defineTool({
    name: "AskUserQuestion",
    label: "Ask",
    description:
      "Ask whoever gave you this work, and wait for the answer. Use it only when you cannot go on without one.",
    parameters: Type.Object({
      questions: Type.Array(
        Type.Object({
          question: Type.String(),
          options: Type.Optional(Type.Array(Type.String())),
          type: Type.Optional(ai.StringEnum(["radio", "checkbox", "ranked"])),
        }),
        { minItems: 1 },
      ),
    }),
    async execute(_callId, { questions }, signal, _onUpdate, { ui }) {
      const { question = "", options = [] } = questions[0] ?? {};
      const payload = { question, options, questions };
      return jsonResult(
        await (hasParent
          ? askParent({ type: "ask_question", payload, summary: question }, signal)
          : askPerson(questions, ui)),
      );
    },
  });

  const submitPlan = pi.defineTool({
    name: "plan_mode",
    label: "Plan",
    description:
      "Submit a plan and wait for its review. The action is approve, edit (revise and submit again) or cancel.",
    parameters: Type.Object({
      title: Type.String(),
      description: Type.Optional(Type.String()),
      steps: Type.Optional(
        Type.Array(Type.Object({ title: Type.String(), description: Type.Optional(Type.String()) })),
      ),
    }),
    async execute(_callId, { title, description, steps = [] }, signal, _onUpdate, { ui }) {
      if (hasParent)
        return jsonResult(
          await askParent({ type: "plan_review", payload: { title, description, steps }, summary: title }, signal),
        );
      const lines = steps.map((step, at) => `${at + 1}. ${[step.title, step.description].filter(Boolean).join(": ")}`);
      const choice = await ui.select(
        [title, description, ...lines].filter(Boolean).join("\n"),
        Object.keys(PLAN_CHOICES),
      );
      const action = PLAN_CHOICES[choice as keyof typeof PLAN_CHOICES];
      const response = action === "edit" ? await ui.editor("What should change?") : choice;
      return jsonResult(response === undefined ? UNANSWERED : { action, response });
    },
  });

  return {
    tools: [askQuestion, submitPlan],
    commands: {
      parent_answer({ eventId, answer }) {
        waiting.get(eventId)?.(answer);
        return waiting.has(eventId);
      },
    },
  };
}

async function askPerson(questions: Question[], ui: ExtensionUIContext): Promise<Answer> {
  const answers: string[] = [];
  for (const { question, options = [], type = "radio" } of questions) {
    let answer: string | undefined = OTHER;
    if (options.length > 0 && type === "radio") answer = await ui.select(question, [...options, OTHER]);
    else if (options.length > 0) {
      const how = type === "ranked" ? "Put these in order" : "Keep the ones that apply";
      answer = await ui.editor(`${question} (${how})`, options.join("\n"));
    }
    if (answer === OTHER) answer = await ui.input(question);
    if (answer === undefined) return UNANSWERED;
    answers.push(questions.length > 1 ? `${question}\n${answer}` : answer);
  }
  return { response: answers.join("\n\n") };
}
