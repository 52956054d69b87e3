export { FilesPanel } from "../files/FilesPanel";
