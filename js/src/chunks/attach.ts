export { Tray as default } from "../files/Tray";
export { take } from "../files/take";
