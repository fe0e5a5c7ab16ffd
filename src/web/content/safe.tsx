import { Download, ImageIcon } from "lucide-react";
import type { ReactNode } from "react";
import { withBase, withoutBase } from "../base-path.ts";
import { type PanelLink, parsePanelLink, setPanelOpen } from "../services/panels.ts";
import { useAddOns } from "../services/store.ts";

const ATTACHMENT = /^\/api\/attachments\/att_[\w-]+\/raw\?exp=\d+&sig=[\da-f]+$/;

/** Any other address would run code, or call this host with the user's cookie. Its text is shown without a link. */
export function SafeLink({ href, children }: { href: string; children: ReactNode }) {
  const panelLink = parsePanelLink(href);
  if (panelLink) return <ToPanel link={panelLink}>{children}</ToPanel>;
  const address = allowedAddress(href);
  return address ? (
    <a href={address} target="_blank" rel="noreferrer">
      {children}
    </a>
  ) : (
    children
  );
}

function allowedAddress(href: string): string | undefined {
  const url = URL.parse(href, location.origin);
  if (url?.origin !== location.origin) return /^(https?:\/\/|mailto:)/i.test(href) ? href : undefined;
  const path = [url.pathname, withoutBase(url.pathname)].find((one) => ATTACHMENT.test(one + url.search));
  return path && withBase(path + url.search + url.hash);
}

function ToPanel({ link, children }: { link: PanelLink; children: ReactNode }) {
  const exists = useAddOns(({ panels }) => panels?.some(({ serviceId }) => serviceId === link.serviceId));
  if (!exists) return children;
  return (
    <button type="button" className="link" onClick={() => setPanelOpen(link.serviceId, true, link)}>
      {children}
    </button>
  );
}

/** Fetching a remote image would tell its server whatever its address says, so it is only a link. */
export function SafeImage({ src, alt }: { src: string; alt: string }) {
  if (ATTACHMENT.test(src)) return <img className="picture" src={withBase(src)} alt={alt} />;
  if (src.startsWith("data:image/")) return <img className="picture" src={src} alt={alt} />;
  return (
    <SafeLink href={src}>
      <span className="chip">
        <ImageIcon size={16} />
        {alt || "Image"} <span className="muted">{URL.parse(src)?.host}</span>
      </span>
    </SafeLink>
  );
}

export function AttachedFile({ name, mimeType, url }: { name: string; mimeType: string; url: string }) {
  const isPicture = /^image\/(png|jpeg|gif|webp|avif)$/.test(mimeType) && ATTACHMENT.test(url);
  return (
    <SafeLink href={url}>
      {isPicture ? (
        <SafeImage src={url} alt={name} />
      ) : (
        <span className="chip">
          <Download size={16} />
          <span className="chip-name">{name}</span>
        </span>
      )}
    </SafeLink>
  );
}
