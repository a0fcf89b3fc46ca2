export { Mentions as default } from "../files/Mentions";
