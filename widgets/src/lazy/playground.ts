// Needs a kernel.
import "../playground/playground.css";

export { Bench } from "../playground/Bench";
export { NameForm, NoteForm } from "../playground/forms";
export { Rewriting } from "../playground/Rewriting";
