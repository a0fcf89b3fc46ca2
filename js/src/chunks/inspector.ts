export { Inspector as default } from "../workbench/Inspector";
