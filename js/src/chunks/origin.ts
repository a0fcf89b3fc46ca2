export { OriginNote as default } from "../chat/OriginNote";
