import { installControlPlane } from "../control-plane.ts";
import { buildImages } from "./image.ts";
import { installContainerd } from "./node.ts";

installControlPlane();
installContainerd();
buildImages(process.env.HIBANA_TEST_FOLDER);
