export { Settings as default } from "../panels/Settings";
