// The API's JSON, as docs/api.md describes it. Only the type checker reads this file.

type Corner = [x: number, y: number];
type Box = [x: number, y: number, width: number, height: number];
type Span = [low: number, high: number];
type Phase = "quiet" | "holding" | "firing";
type RuleKind = string;
type ShapeKind = "zone" | "mask" | "line";
type Totals = { in?: number; out?: number };

type Thermal = { scale: number; offset: number };

/** The JSON Schema of a config's key. */
interface KeySchema {
  type?: string | string[];
  description?: string;
  items?: KeySchema;
  properties?: Record<string, KeySchema>;
  title?: string;
  examples?: string[];
  "x-control"?: string;
  /** The key belongs to the colour, and starts from this. */
  "x-colour"?: number[];
}

interface Shape {
  /** Null until it is saved. */
  id: number | null;
  name: string;
  corners: Corner[];
}

interface Rule {
  id: number | null;
  name: string;
  kind: RuleKind;
  zone?: string;
  limit: "above" | "below";
  threshold: number;
  unit?: string;
  hysteresis?: number;
  report?: number;
  hold?: number | null;
  release?: number;
  statistic?: string;
  labels?: string[];
  line?: string;
  /** The other keys of its kind. */
  [key: string]: unknown;
}

interface Draft {
  zones: Shape[];
  masks: Shape[];
  lines: Shape[];
  rules: Rule[];
}

interface Editable {
  revision: string;
  draft: Draft;
  source_id: string;
  thermal: Thermal | null;
  common_keys: Record<string, KeySchema>;
  defaults: Record<RuleKind, Rule>;
  keys: Record<RuleKind, Record<string, KeySchema>>;
  read_only: string | null;
}

type Saved =
  | {
      saved: true;
      applied: boolean;
      reason: string | null;
      camera: string;
      revision: string;
      draft: Draft;
    }
  | { saved: false; reason: string; toml: string; advice: string };

type Values = Record<string, unknown>;

interface SetupEntry {
  name: string;
  revision: string;
  values: Values;
  has_secret: boolean;
  /** What only the config file can set. */
  fixed: string | null;
}

interface Setup {
  read_only: string | null;
  sections: Record<string, { keys: Record<string, KeySchema>; entries: SetupEntry[] }>;
}

interface TestResult {
  ok: boolean;
  detail: string;
  reason?: string;
  fingerprint?: string | null;
  frame?: Frame;
  source?: string;
  camera?: string;
  streams?: { source: string; profile: string; codec: string; size: string | null }[];
  clips?: TestResult[];
}

/** What has become of an open event. */
interface Progress {
  value: number | null;
  peak: number;
  seconds: number;
}

interface EventRecord {
  camera: string;
  time?: string;
  id: string;
  rule: string;
  kind: string;
  zone: string | null;
  pts: number;
  value: number;
  threshold: number;
  peak: number;
  unit?: string;
  boxes: Box[];
  label?: string;
  track?: number;
  score?: number;
  line?: string;
  direction?: string;
  shift?: [number, number];
  reason?: string;
  snapshot?: string;
  clip?: string;
  clip_offset?: number;
  clips?: string[];
}

interface PastEvent {
  sequence: number;
  start: EventRecord;
  end: EventRecord | null;
  now?: Progress;
}

interface Notice {
  time?: string;
  reason: string;
  detail: string;
}

interface CameraStatus {
  name: string;
  state: "connecting" | "online" | "stalled" | "offline" | "ended";
  source_id: string;
  inactive: string[];
  offline: Notice | null;
  fps: number;
  size: [number, number] | null;
  armed: boolean;
  /** When `armed` is switched the other way. */
  until: string | null;
  rules: Rule[];
  health: string[];
  crossings: Record<string, Totals>;
  events: (EventRecord & { now: Progress })[];
  loss: { lasting: boolean } | null;
  notices: Notice[];
}

interface Problem {
  reason: string;
  stage?: string;
  camera?: string;
  kind?: string;
  rule?: string;
  destination?: string;
}

interface Status {
  node: string;
  version: string;
  journal: boolean;
  token: boolean;
  event_records: number;
  health: { healthy: boolean; problems: Problem[] };
  cameras: CameraStatus[];
  notices: Notice[];
}

interface Reading {
  rule: string;
  kind: string;
  value: number | null;
  threshold: number;
  phase: Phase;
  position: Corner | null;
  counts: number[];
  active: number[];
  reasons: Record<string, number[]> | null;
}

interface TrackedObject {
  track: number;
  label: string;
  score: number;
  box: Box;
  trail: Corner[];
}

interface Analysis {
  tile: number;
  columns: number;
  rows: number;
  zones: Shape[];
  masks: Shape[];
  lines: Shape[];
  objects: TrackedObject[];
  readings: Reading[];
}

interface Frame {
  camera: string;
  width: number;
  height: number;
  aspect: number;
  jpeg: string;
  scale: { low: number; high: number; unit: string | null; colours: number[][] } | null;
  analysis: Analysis | null;
}

interface Frames {
  cursor: number;
  frames: Frame[];
  warnings?: string[];
}

type Point = [second: number, low: number, high: number, firing: boolean];

interface Traces {
  second: number;
  seconds: number;
  rules: { rule: string; points: Point[] }[];
}

interface Pixel {
  value: number;
  celsius: number | null;
  rgb: [number, number, number] | null;
}
