import { common, createLowlight } from "lowlight";

const lowlight = createLowlight(common);

export type Coloured = ReturnType<typeof lowlight.highlight>["children"];

addEventListener("message", ({ data: { code, language } }: MessageEvent<{ code: string; language: string }>) => {
  let nodes: Coloured | undefined;
  try {
    if (lowlight.registered(language)) nodes = lowlight.highlight(language, code).children;
  } finally {
    postMessage(nodes);
  }
});
