import "../overview/charts.css";

export { Flame } from "../overview/Flame";
export { GraphView } from "../overview/GraphView";
export { UsageView } from "../overview/UsageView";
