export { Conversations as default } from "../panels/Conversations";
