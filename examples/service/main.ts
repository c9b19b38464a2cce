// Serves a model on the loopback address: main.ts MODEL [PORT]

import { createService } from "./service.ts";

const [modelPath, port = "8501"] = process.argv.slice(2);
if (!modelPath) {
  console.error("Usage: main.ts MODEL [PORT]");
  process.exit(2);
}

const server = await createService(modelPath);
server.listen(Number(port), "127.0.0.1", () => console.log(`Serving ${modelPath} at http://127.0.0.1:${port}`));
