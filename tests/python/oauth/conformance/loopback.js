// Loaded before the suite, whose servers would otherwise listen on every interface.
import net from "node:net";

const { listen } = net.Server.prototype;
// The suite reads the port as soon as `listen` returns, and a host as an argument would make the binding wait.
net.Server.prototype.listen = function (port, onListening) {
  if (port !== 0) throw new Error(`the suite listens in a way that is not foreseen: ${port}`);
  return listen.call(this, net._createServerHandle("127.0.0.1", 0, 4), onListening);
};
