import { ArrowDown } from "lucide-react";
import {
  type Ref,
  useEffect,
  useEffectEvent,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { Virtualizer } from "virtua";
import type { ItemOf } from "../session/items.ts";
import { useSession, useView } from "../session/session.ts";
import { IconButton } from "../ui/buttons.tsx";
import { FormModal } from "../ui/modal.tsx";
import { toastError } from "../ui/toasts.tsx";
import { Home } from "./home.tsx";
import { Row } from "./row.tsx";

const READ_EARLIER_WITHIN_PX = 800;
const AT_END_WITHIN_PX = 24;

export interface ConversationHandle {
  follow(): void;
}

/** The rows in view, following the end of the conversation until the user scrolls away from it. */
export function Conversation({ agentName, ref }: { agentName: string; ref: Ref<ConversationHandle> }) {
  const session = useSession();
  const history = useView((view) => view.history);
  const turns = useView((view) => view.turns);
  const earlier = useView((view) => view.earlier);
  const asOf = useView((view) => view.asOf);
  const items = useMemo(
    () => (history ? [...history, ...turns.flatMap((turn) => (turn.startId > asOf ? turn.items : []))] : []),
    [history, turns, asOf],
  );
  const latest = items.findLastIndex(({ kind }) => kind === "text" || kind === "user");
  const [forking, setForking] = useState<ItemOf<"user">>();
  const [isAway, setAway] = useState(false);
  // A tall row that shrinks is out of view for a moment, and would forget what was done in it.
  const [usedKey, setUsedKey] = useState(Number.NaN);
  const kept = items[usedKey + earlier] ? [usedKey + earlier] : undefined;

  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const scroll = useRef({ isFollowing: true, top: 0, height: 0, isReading: false, earlier }).current;
  const follow = () => {
    scroll.isFollowing = true;
    setAway(false);
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  };
  useImperativeHandle(ref, () => ({ follow }));

  const onResize = useEffectEvent(() => {
    const box = scroller.current;
    if (scroll.isFollowing) box?.scrollTo({ top: box.scrollHeight });
    // A page of hidden messages or tool results may leave nothing to scroll.
    if (box?.scrollHeight === box?.clientHeight) readEarlier();
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: a page may add no height, and a new observer reports anyway
  useEffect(() => {
    const observer = new ResizeObserver(() => onResize());
    for (const element of [scroller.current, content.current]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, [history]);
  const hasPrepended = earlier > scroll.earlier;
  useLayoutEffect(() => {
    scroll.earlier = earlier;
  });

  function onScroll({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void {
    // Rows that turn out shorter than guessed move the view up too, but not without changing the height.
    const isScrollingUp = scrollTop < scroll.top && scrollHeight >= scroll.height;
    if (scrollHeight - scrollTop - clientHeight < AT_END_WITHIN_PX) scroll.isFollowing ||= !isScrollingUp;
    else if (isScrollingUp) scroll.isFollowing = false;
    Object.assign(scroll, { top: scrollTop, height: scrollHeight });
    setAway(!scroll.isFollowing);
    if (!scroll.isFollowing && scrollTop <= READ_EARLIER_WITHIN_PX) readEarlier();
  }

  function readEarlier(): void {
    if (scroll.isReading || !session.store.getState().hasMore) return;
    scroll.isReading = true;
    session
      .readEarlier()
      .catch(toastError)
      .finally(() => {
        scroll.isReading = false;
      });
  }

  async function fork({ entryId }: ItemOf<"user">): Promise<void> {
    const { text = "", cancelled } = await session.post<{ text?: string; cancelled?: boolean }>("/fork", { entryId });
    if (cancelled) throw new Error("An extension cancelled the fork.");
    await session.draft.restoreSent(text);
    follow();
  }

  return (
    <div className="conversation">
      <section
        ref={scroller}
        className="scroller"
        aria-label="Conversation"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to scroll it
        tabIndex={0}
        onScroll={onScroll}
        onWheel={({ deltaY, currentTarget }) => {
          if (deltaY < 0 && currentTarget.scrollTop > 0) scroll.isFollowing = false;
        }}
      >
        <div ref={content} className="column">
          <Virtualizer data={items} scrollRef={scroller} shift={hasPrepended} bufferSize={600} keepMounted={kept}>
            {/* Keyed from the first page read, so that a row keeps its place when its turn settles or a page is added. */}
            {(item, at) => (
              <Row
                key={at - earlier}
                item={item}
                isLast={at === items.length - 1}
                isLatest={at >= latest}
                onFork={setForking}
                rowKey={at - earlier}
                onUse={setUsedKey}
              />
            )}
          </Virtualizer>
          <Working />
        </div>
        {history && items.length === 0 && turns.length === 0 && <Home agentName={agentName} />}
      </section>
      {isAway && <IconButton className="round to-end" label="Go to the latest" icon={ArrowDown} onClick={follow} />}
      {forking && (
        <FormModal
          title="Fork from this message?"
          action="Fork"
          onClose={() => setForking(undefined)}
          onSubmit={() => fork(forking)}
        >
          <p>
            The conversation goes back to just before it, and its text returns to the box for you to change. What
            followed leaves this chat.
          </p>
        </FormModal>
      )}
    </div>
  );
}

function Working() {
  const label = useView(({ snapshot, dialogs, detour, workingMessage, status }) => {
    if (dialogs.length > 0) return undefined;
    if (snapshot?.turn?.truncated) return "Working. This turn is too long to replay: all of it shows when it ends.";
    if (snapshot?.busy) return detour ?? workingMessage ?? "Working";
    return status?.state === "initializing" ? "Starting the agent" : undefined;
  });
  return (
    <p className="working" role="status">
      {label && (
        <>
          <span className="dot pulse" data-tone="primary" />
          {label}
        </>
      )}
    </p>
  );
}
