import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";

interface FoldProps {
  summary: ReactNode;
  className?: string;
  /** Whether it is open until the user says otherwise. */
  opens?: boolean;
  onToggle?(): void;
  children: ReactNode;
}

/** Its content is not rendered while it is closed. */
export function Fold({ summary, className = "", opens = false, onToggle, children }: FoldProps) {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? opens;
  const toggle = () => {
    setChosen(!isOpen);
    onToggle?.();
  };
  return (
    <div className={`fold ${className}`}>
      <button type="button" className="fold-summary" aria-expanded={isOpen} onClick={toggle}>
        <ChevronRight size={15} className="fold-arrow" />
        {summary}
      </button>
      {isOpen && <div className="fold-body">{children}</div>}
    </div>
  );
}
