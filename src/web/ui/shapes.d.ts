/** Made by scripts/bundle-web.mjs. */
declare module "lucide:shapes" {
  const shapes: Record<string, import("lucide-react").IconNode>;
  export default shapes;
}
