import { echoRoute } from "./echo.js";
import { pingRoute } from "./ping.js";
import { whoamiRoute } from "./whoami.js";

export const routes = [pingRoute, echoRoute, whoamiRoute];
