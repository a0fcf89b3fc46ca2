export { Differences as default } from "../workbench/Differences";
