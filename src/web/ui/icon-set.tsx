import shapes from "lucide:shapes";
import { Icon, Square } from "lucide-react";

export default function Shape({ name, size }: { name: string; size: number }) {
  const iconNode = Object.hasOwn(shapes, name) && shapes[name];
  if (!iconNode) return <Square size={size} />;
  return (
    <Icon size={size} iconNode={iconNode.map(([tag, attributes], at) => [tag, { ...attributes, key: `${at}` }])} />
  );
}
