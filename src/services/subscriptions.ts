import type { Events, TypeSource } from "../events/events.ts";
import { sessionIdOf } from "../events/routes/routes.ts";
import type { Session } from "../host/session.ts";
import type { EventRoute, TriggerDef } from "../protocol/events.ts";
import type { Params } from "../protocol/frames.ts";
import { checkParams, matchesParams } from "./params.ts";
import type { Service } from "./service.ts";
import type { Services } from "./services.ts";

type Reconcile = Params<"service_reconcile">;

/** The services' types of event as the routes see them, and the routes as the services see them. */
export class Subscriptions implements TypeSource {
  constructor(
    private readonly services: Services,
    private readonly events: Events,
  ) {}

  definitions(session?: Session): TriggerDef[] {
    return this.services.shownIn(session).flatMap(({ declaration }) => declaration?.triggers ?? []);
  }

  checkParams({ eventType, params }: EventRoute): EventRoute["params"] {
    const { trigger } = this.#declared(eventType) ?? {};
    return trigger ? checkParams(trigger, params) : params;
  }

  admits({ eventType, params }: EventRoute, payload: object): boolean {
    const declared = params && this.#declared(eventType);
    return !declared || declared.service.reconciles || matchesParams(declared.trigger, params, payload);
  }

  routeChanged(before: EventRoute | undefined, after: EventRoute | undefined): void {
    const [was, is] = [before, after].map((route) => (route && !route.disabled ? route : undefined));
    const isSameType = was?.eventType === is?.eventType;
    if (was && !isSameType) this.#tell(this.#ownerOf(was), [was], { mode: "delta", action: "unsubscribe" });
    if (is) this.#tell(this.#ownerOf(is), [is], { mode: "delta", action: isSameType ? "update" : "subscribe" });
  }

  /** A service that has just started gets all of its subscriptions, even if there are none. */
  sendSnapshot(service: Service): void {
    if (!service.reconciles) return;
    const routes = this.events.routes.all.filter((route) => !route.disabled && this.#ownerOf(route) === service);
    this.#tell(service, routes, { mode: "snapshot" });
  }

  /** To its process of the moment, and in order. One that starts later has these in its snapshot. */
  #tell(service: Service | undefined, routes: readonly EventRoute[], options: Reconcile["options"]): void {
    if (!service?.reconciles) return;
    const { runnerId, sessions } = this.events;
    const subscriptions = routes.map((route) => {
      const { routeId: subscriptionId, eventType: triggerType, params, filters, filterMode } = route;
      const sessionId = sessionIdOf(route) === "default" ? (sessions.defaultId ?? "default") : sessionIdOf(route);
      return { subscriptionId, sessionId, triggerType, runnerId, params, filters, filterMode };
    });
    service.lifecycle.runner?.call("service_reconcile", { subscriptions, options }).catch(() => {});
  }

  #ownerOf({ eventType }: EventRoute): Service | undefined {
    return this.#declared(eventType)?.service ?? this.services.find(eventType.split(":")[0] ?? "");
  }

  #declared(type: string): { service: Service; trigger: TriggerDef } | undefined {
    for (const service of this.services.all) {
      const trigger = service.declaration?.triggers.find((one) => one.type === type);
      if (trigger) return { service, trigger };
    }
    return undefined;
  }
}
