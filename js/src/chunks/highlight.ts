// The kernel sends it when code first appears.
export { highlighted } from "../markdown/highlighted";
