export { Picker as default } from "../panels/Picker";
