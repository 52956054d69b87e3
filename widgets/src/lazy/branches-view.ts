export { Branches } from "../branches/Branches";
