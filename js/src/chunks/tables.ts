export { Controls } from "../tables/Controls";
export { heading } from "../tables/heading";
