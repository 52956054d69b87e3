import { part } from "../link/lazy";

export const playground = part(() => import("../lazy/playground"));
