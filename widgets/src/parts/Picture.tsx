/** Only an inline bitmap is drawn. To fetch a recorded URL would tell its owner who is looking. */
export function Picture({ url }: { url: string }) {
  if (/^data:image\/(png|jpe?g|gif|webp);base64,/.test(url)) return <img src={url} alt="Recorded" />;
  return <span class="dim picture">{url ? `Image, not loaded: ${url.slice(0, 300)}` : "Image…"}</span>;
}
