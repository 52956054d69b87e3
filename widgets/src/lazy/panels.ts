export { RunPanel } from "../inspector/RunPanel";
export { Stack } from "../inspector/Stack";
export { StatePanel } from "../inspector/StatePanel";
