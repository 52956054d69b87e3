import "../overview/transcript.css";

export { Transcript } from "../overview/Transcript";
