// biome-ignore-all lint/suspicious/noArrayIndexKey: rows and cells have only their position
import type { ReactNode } from "react";

interface TableProps {
  columns: ReactNode[];
  rows: ReactNode[][];
  align?: ("left" | "center" | "right" | null)[];
  caption?: string;
}

export function Table({ columns, rows, align = [], caption }: TableProps) {
  const styleOf = (at: number) => ({ textAlign: align[at] ?? undefined });
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to scroll it
    <div className="table" tabIndex={0}>
      <table>
        {caption && <caption>{caption}</caption>}
        <thead>
          <tr>
            {columns.map((cell, at) => (
              <th key={at} scope="col" style={styleOf(at)}>
                {cell}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {row.map((cell, at) => (
                <td key={at} style={styleOf(at)}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function KeyValues({ rows }: { rows: { key: ReactNode; value: ReactNode }[] }) {
  return (
    <dl className="key-values">
      {rows.map(({ key, value }, at) => (
        <div key={at}>
          <dt>{key}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
