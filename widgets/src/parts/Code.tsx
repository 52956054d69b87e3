import { Copy } from "./Copy";

export function Code({ code }: { code: string }) {
  return (
    <div class="python">
      <code>{code}</code>
      <Copy text={code} />
    </div>
  );
}
