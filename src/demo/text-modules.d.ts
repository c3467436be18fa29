// The Text rule in wrangler.toml imports .proto files as strings.
declare module "*.proto" {
  const text: string;
  export default text;
}
