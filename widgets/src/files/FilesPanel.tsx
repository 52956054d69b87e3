import { useDrafts } from "../editing/drafts";
import { ForkActions } from "../editing/ForkActions";
import { Review } from "../editing/Review";
import { useView } from "../link/context";
import { Tabs } from "../parts/Tabs";
import { FileContent } from "./FileContent";
import { FileTree } from "./FileTree";
import { usePlace } from "./place";
import { StepChanges } from "./StepChanges";

export function FilesPanel() {
  const { forkable, head, step } = useView();
  const { drafts, count } = useDrafts();
  const place = usePlace();
  // The end of a run is no step, so the last step shows its tree.
  const parts = ["Changes", "Tree", ...(step === head.recorded - 1 ? ["At the end"] : [])];
  const part = parts.includes(place.part) ? place.part : "Tree";
  const index = part === "At the end" ? head.recorded : step;
  const editable = forkable && part === "Tree";
  const captions: Record<string, string> = {
    Tree: `Just before step ${step}`,
    "At the end": head.status === "running" ? "As they are so far" : "After the last step",
  };
  return (
    <div class="edit files" role="tabpanel" aria-label="Files">
      {forkable && (
        <div class="controls">
          <Tabs
            small
            label="Files"
            names={parts}
            value={part}
            set={place.setPart}
            marked={drafts.some((draft) => draft.target === "files") ? ["Tree"] : []}
          />
          <span class="caption">{captions[part]}</span>
        </div>
      )}
      {part === "Changes" ? (
        <StepChanges key={head.id} />
      ) : (
        <div class="explorer">
          <FileTree index={index} editable={editable} />
          <FileContent index={index} editable={editable} />
        </div>
      )}
      {count > 0 && <Review open={editable ? { target: "files", path: place.file } : null} />}
      {forkable && <ForkActions />}
    </div>
  );
}
