import type { Tokens } from "../protocol/agent.ts";

const BOUNDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30];

/** A metric in Prometheus's text format, with at most one label, whose values are names of ours and need no escaping. */
export class Metric {
  readonly #values = new Map<string, number>();

  constructor(
    readonly name: string,
    readonly help: string,
    readonly label?: string,
  ) {
    if (!label) this.#values.set("", 0);
  }

  add(key: string, amount = 1): this {
    this.#values.set(key, (this.#values.get(key) ?? 0) + amount);
    return this;
  }

  toString(): string {
    return this.render(
      this.name.endsWith("_total") ? "counter" : "gauge",
      [...this.#values].map(([key, value]) => this.sample("", key, value)),
    );
  }

  protected sample(suffix: string, key: string, value: number, extra?: string): string {
    const labels = [this.label && `${this.label}="${key}"`, extra].filter(Boolean);
    return `pi_web_${this.name}${suffix}${labels.length > 0 ? `{${labels}}` : ""} ${value}\n`;
  }

  protected render(type: string, samples: string[]): string {
    return `# HELP pi_web_${this.name} ${this.help}\n# TYPE pi_web_${this.name} ${type}\n${samples.join("")}`;
  }
}

class Histogram extends Metric {
  readonly #series = new Map<string, { counts: number[]; sum: number }>();

  observe(key: string, seconds: number): void {
    const series = this.#series.get(key) ?? { counts: Array(BOUNDS.length + 1).fill(0), sum: 0 };
    const at = BOUNDS.findLastIndex((bound) => bound < seconds) + 1;
    series.counts[at]++;
    series.sum += seconds;
    this.#series.set(key, series);
  }

  override toString(): string {
    const samples = [...this.#series].flatMap(([key, { counts, sum }]) => {
      let total = 0;
      const buckets = counts.map((count, at) => {
        total += count;
        return this.sample("_bucket", key, total, `le="${BOUNDS[at] ?? "+Inf"}"`);
      });
      return [...buckets, this.sample("_sum", key, sum), this.sample("_count", key, total)];
    });
    return this.render("histogram", samples);
  }
}

/** What has happened since the host started. */
export class Metrics {
  readonly spawnSeconds = new Histogram("spawn_seconds", "From asking for a session's runner to its being ready");
  readonly routeSeconds = new Histogram("route_seconds", "From handing a route its call to its answer", "route");
  readonly crashes = new Metric("runner_crashes_total", "Runners that ended unasked");
  readonly deliveries = new Metric("deliveries_total", "Attempts at deliveries, by how they ended", "outcome");
  readonly tokens = new Metric("tokens_total", "Tokens of the models' replies", "kind");
  readonly cost = new Metric("cost_dollars_total", "What those cost, by pi's prices");

  addUsage({ cost, ...tokens }: Tokens): void {
    for (const [kind, count] of Object.entries(tokens)) this.tokens.add(kind, count);
    this.cost.add("", cost);
  }
}
