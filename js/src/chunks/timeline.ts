export { Timeline as default } from "../workbench/Timeline";
