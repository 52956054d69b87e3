// Needs a kernel.
import "../runs/runs.css";

export { Retest } from "../runs/Retest";
export { Runs } from "../runs/Runs";
