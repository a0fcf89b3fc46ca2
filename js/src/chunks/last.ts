export { LastConversation as default } from "../chat/LastConversation";
