export { Export as default } from "../panels/Export";
