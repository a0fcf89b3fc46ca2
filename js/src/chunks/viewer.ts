export { Viewer as default } from "../files/Viewer";
