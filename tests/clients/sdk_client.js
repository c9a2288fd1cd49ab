// Drives skillroute with the official TypeScript SDK, and prints what it saw. MODE `legacy` uses version 1 of the SDK.
//
//   sdk_client.js MODE COMMAND ARG...    over stdio
//   sdk_client.js MODE URL TOKEN         over Streamable HTTP

const [mode, target, ...rest] = process.argv.slice(2);
const isLegacy = mode === "legacy";
const modules = isLegacy
  ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))));

const transport = target.startsWith("http://")
  ? new sdk.StreamableHTTPClientTransport(new URL(target), {
      requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } },
    })
  : new sdk.StdioClientTransport({ command: target, args: rest, env: process.env });
// Version 1 tells only its transport which revision was agreed.
let revision;
transport.setProtocolVersion ??= (version) => (revision = version);
const client = new sdk.Client({ name: "test", version: "1" }, isLegacy ? {} : { versionNegotiation: { mode } });
await client.connect(transport);

const call = (name, args, options) =>
  isLegacy
    ? client.callTool({ name, arguments: args }, undefined, options)
    : client.callTool({ name, arguments: args }, options);
const steps = [];
const listed = await client.listTools();
const found = (await call("search_tools", { query: "will it rain tomorrow?" })).structuredContent.tools[0].name;
const onprogress = (step) => steps.push(step.progress);
const result = await call("call_read_only_tool", { name: found, arguments: { steps: 3, seconds: 0.5 } }, { onprogress });
const refused = await call("call_read_only_tool", { name: "a__send_mail" });
console.log(
  JSON.stringify({
    revision: isLegacy ? (transport.protocolVersion ?? revision) : client.getNegotiatedProtocolVersion(),
    tools: listed.tools.map((tool) => tool.name),
    found,
    text: result.content[0].text,
    progressed: steps.length > 0,
    refused: refused.isError,
  }),
);
await client.close();
