export { Controls as default } from "../tables/Controls";
