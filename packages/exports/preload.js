import "#preload";
