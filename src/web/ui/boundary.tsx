import { Component, type ReactNode } from "react";
import { messageOf } from "../../protocol/errors.ts";

/** Agents supply much of what is drawn. A part that cannot be drawn must not take the page with it. */
export class Boundary extends Component<{ children: ReactNode }, { problem?: string }> {
  override state: { problem?: string } = {};

  static getDerivedStateFromError(error: unknown) {
    return { problem: messageOf(error) };
  }

  override render() {
    const { problem } = this.state;
    return problem === undefined ? (
      this.props.children
    ) : (
      <p className="error-text">This could not be shown: {problem}</p>
    );
  }
}
