export { keepCopyCurrent } from "../notebook/static-copy";
