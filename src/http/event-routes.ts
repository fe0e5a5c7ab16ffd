import * as z from "zod";
import { changeable } from "../events/routes/routes.ts";
import { isSchedule } from "../events/routes/time.ts";
import { EventRoute, Published, RouteInput, RouteQuery } from "../protocol/events.ts";
import { Ack } from "../protocol/http.ts";
import { ACK, type Context, type Endpoint, endpoint } from "./endpoint.ts";
import { deliveryList, listDeliveries } from "./events.ts";

const OneRoute = Ack.extend({ route: EventRoute });
const idOf = (c: Context) => c.req.param("routeId") ?? "";

const endpoints = [
  endpoint(
    "GET /api/routes",
    {
      summary: "List event routes, oldest first",
      query: RouteQuery,
      response: z.object({ routes: z.array(EventRoute) }),
    },
    ({ events, query: { eventType, sessionId, schedules, limit = 0 } }) => ({
      routes: (sessionId ? events.routes.ofSession(sessionId) : events.routes.all)
        .filter(
          (route) =>
            route.eventType === (eventType ?? route.eventType) &&
            isSchedule(route) === (schedules ?? isSchedule(route)),
        )
        .slice(-limit),
    }),
  ),

  endpoint(
    "POST /api/routes",
    { summary: "Create an event route or a schedule", body: RouteInput, response: OneRoute },
    async ({ events, body }) => ({
      ...ACK,
      route: await events.routes.create(body, body.origin === "ui" ? "ui" : "api"),
    }),
  ),

  endpoint(
    "PUT /api/routes/:routeId",
    { summary: "Replace the given fields of an event route", body: RouteInput.partial(), response: OneRoute },
    async ({ c, events, body }) => ({ ...ACK, route: await events.routes.update(idOf(c), body) }),
  ),

  endpoint(
    "DELETE /api/routes/:routeId",
    { summary: "Delete an event route", response: Ack },
    async ({ c, events: { routes } }) => {
      await routes.remove(changeable(routes.get(idOf(c)).route).routeId);
      return ACK;
    },
  ),

  endpoint(
    "GET /api/routes/:routeId/deliveries",
    { summary: "What a route has delivered, newest first", ...deliveryList },
    ({ c, events, query }) => listDeliveries(events, "route_id", idOf(c), query.limit),
  ),

  endpoint(
    "POST /api/routes/:routeId/run",
    { summary: "Fire a schedule now, as well as at its time", response: Ack.extend(Published.shape) },
    async ({ c, events }) => ({ ...ACK, ...(await events.schedules.runNow(idOf(c))) }),
  ),
];

/** Each sees what was just done through another host. */
export const eventRouteEndpoints = endpoints.map(
  (one): Endpoint => ({ ...one, handle: (c, parts) => parts.events.routes.refresh().then(() => one.handle(c, parts)) }),
);
