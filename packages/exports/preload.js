import "./supported.js";
import "#preload";
