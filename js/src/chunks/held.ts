export { Held as default } from "../chat/Held";
