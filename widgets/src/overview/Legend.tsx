import { useView } from "../link/context";
import { kindClass, kindName } from "../parts/format";

export function Legend() {
  const { head } = useView();
  const origins = head.origins.some((origin) => origin !== "live" && origin !== "imported")
    ? head.origins
    : [];
  return (
    <span class="legend">
      {head.kinds.slice(0, 6).map((kind) => (
        <span key={kind}>
          <i class={`swatch ${kindClass(kind)}`} /> {kindName(kind)}
        </span>
      ))}
      {origins.map((origin) => (
        <span key={origin}>
          <i class={`swatch k-other ${origin}`} /> {origin}
        </span>
      ))}
    </span>
  );
}
