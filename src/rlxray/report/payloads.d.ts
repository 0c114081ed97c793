// What Python sends to the page, under the names that it has there. Change both sides together.
// Only tsc reads this file: it is not in the page.

/** A measured float. NaN and infinity arrive as null, except inside an array. */
export type Float = number | null;
export type Bytes = Uint8Array<ArrayBuffer>;
export type Numbers = Uint8Array | Int32Array | Float32Array | Float64Array;
/** A NumPy array, flattened in C order. */
export type NdArray = Numbers & { shape: number[] };
export type Box = [top: number, bottom: number, left: number, right: number];

// report/page.py, views.py, section.py, serialise.py, run_status.py, live.py and live_jobs.py

export interface PageData {
  views?: View[];
  live?: boolean;
}

export type Tone = "good" | "warning" | "error" | "plain";

export interface Subject {
  id: string;
  name: string;
  kind: "run" | "agent" | "environment";
  environment: string | null;
}

export interface RunStatus {
  state: "running" | "finished" | "interrupted" | "crashed" | "killed" | "quiet";
  last_data: number | null;
}

export interface View {
  id: string;
  subject: Subject | null;
  tone: Tone;
  status: RunStatus | null;
  sections: PlacedSection[] | null;
}

export interface Packed {
  value: Record<string, unknown>;
  arrays: string;
}

export interface PlacedSection {
  module: string;
  id: string;
  title: string;
  lead: string;
  tab: string;
  data: Packed;
}

export interface News {
  version?: string;
  views?: View[];
  notice?: string;
}

/** It ends with either `sections` or `error`. */
export interface Job {
  job?: string;
  title?: string;
  stage?: string;
  done?: number;
  total?: number;
  sections?: PlacedSection[];
  error?: string;
}

// report/sections/overview.py

export interface Conclusion {
  heading: string;
  text: string;
  link: string | null;
  tone: Tone;
}

export interface CardData {
  subject: Subject;
  status: RunStatus | null;
  conclusions: Conclusion[];
}

export interface OverviewData {
  conclusions: Conclusion[];
  cards: CardData[];
}

// report/downsample.py

export interface Summary {
  x: NdArray;
  y: NdArray;
  centres?: NdArray;
  means?: NdArray;
  counts?: NdArray;
}

export type DrawnLine = {
  name: string;
  choice: string | null;
  colour: string;
  dash: "solid" | "dash" | "dot" | "dashdot";
  thinned: boolean;
} & (
  | { style: "noisy"; all: Summary; usual: Summary | null; bad: NdArray }
  | { style: "line" | "points" | "scatter" | "share"; x: NdArray; y: NdArray; bands: NdArray[][] }
);

export interface DrawnChart {
  id: string;
  title: string;
  lead: string;
  y_label: string;
  x_label: string | null;
  log: boolean;
  missing: string;
  right_label: string;
  lines: DrawnLine[];
}

export interface ChartGrid {
  prefix: string;
  charts: DrawnChart[];
  unit?: string;
  last?: number;
  shaded?: Record<string, [from: number, to: number][]>;
}

// report/overlays.py

export interface Overlay {
  methods: string[];
  title: string;
  description: string;
  strength: Record<string, NdArray>;
  full_scale: Record<string, Float>;
  first_cell: [x: number, y: number];
  cell_size: [across: number, down: number];
}

export interface Overlays {
  saliency: Overlay[];
  attention: Overlay[];
  weighted: Overlay[];
}

// report/sweep_index.py

/** Rows pass through an Arrow table, which puts null in each cell that a job left empty. */
export interface SweepRow {
  agent?: string;
  environment?: string | null;
  network?: string | null;
  seed?: number | null;
  steps?: number | null;
  mean_return?: Float;
  standard_error?: Float;
  human_normalised?: Float;
  episodes?: number | null;
  cut_episodes?: number | null;
  mean_length?: Float;
  faithfulness?: Float;
  random_faithfulness?: Float;
  attention_on_objects?: Float;
  oscillation?: Float;
  findings?: string | null;
  run?: string | null;
  report?: string | null;
  film?: string | null;
  error?: string | null;
  notes?: string | null;
  curve?: Float[][] | null;
  worked?: boolean;
}

// report/sections/agents.py

export interface FilmData {
  player: string;
  labels: Labels;
  frames: number;
  scores: NdArray;
  sensitivity: Float;
  share: Float;
  oscillation: Float;
}

export interface AgentsData {
  films: FilmData[];
  names: string[];
  quotients: Float[][];
}

// report/sections/answers.py

export interface AnswerData {
  question: string;
  text: string;
  link: string | null;
}

// report/sections/failures.py

export interface EpisodeFilmData {
  caption: string;
  steps: NdArray;
  view: ViewData;
}

export interface FailuresData extends ChartGrid {
  films: EpisodeFilmData[];
  seeds: number[];
  notes: string[];
}

// report/sections/needs.py

export interface NeedsData {
  rows: [name: string, change: Estimate, verdict: string][];
  episodes: number;
  real_loss: Float;
  notes: string[];
}

// report/sections/comparison.py

export interface ComparisonData extends ChartGrid {
  groups: Group[];
  improvements: Improvement[];
  normalised: boolean;
  notes: string[];
  environments: number;
}

// report/sections/findings.py

export interface DiagnosisData {
  unit: string;
  findings: Finding[];
  checks: Outcome[];
  links: (string | null)[];
}

// report/sections/hidden.py

export interface AblationData {
  text: string;
  player: string | null;
  episodes: number;
  box: Box | null;
  control: string;
  name: string;
  change: Estimate;
  control_change: Estimate;
  notes: string[];
}

// report/sections/learning.py

export interface StageData {
  name: string;
  agreement: Float;
  overlays: Record<string, Overlays>;
}

export interface LearningData {
  player: string;
  stages: StageData[];
  features: [name: string, shares: Float[]][];
}

// report/sections/player.py and report/clips.py

export interface ViewData {
  name: string;
  width: number;
  height: number;
  part: string | null;
  area: Box | null;
  note: string | null;
  pictures: Bytes;
  ends: NdArray;
}

export interface PlayData {
  chosen: NdArray;
  applied: NdArray | null;
  rewards: NdArray;
  episode: NdArray;
  step: NdArray;
  scores: NdArray;
  returns: NdArray;
  finished: boolean;
  reward_terms: Record<string, NdArray>;
  moments: Moment[];
}

export interface FeatureMapData {
  methods: string[];
  title: string;
  description: string;
  scores: Record<string, NdArray>;
  full_scale: Record<string, Float>;
}

export interface FeatureData {
  names: string[];
  total: number;
  parts: string[];
  values: NdArray;
  maps: FeatureMapData[];
}

export interface ShapleyData {
  names: string[];
  values: NdArray;
  features: NdArray;
  targets: string[];
  exact: boolean;
}

export interface PlayerData {
  /** A live page adds the job that made the film. */
  job?: string;
  advice: Record<string, string>;
  shapley: ShapleyData | null;
  instability: NdArray | null;
  memory: NdArray | null;
  frames: number;
  labels: Labels;
  actions: string[];
  decisions: Decisions;
  views: ViewData[];
  overlays: Record<string, Overlays>;
  sizes: Record<string, [height: number, width: number]>;
  verdicts: Record<string, Record<string, Verdict>>;
  titles: Record<string, string>;
  colours: Record<string, [red: number, green: number, blue: number]>;
  meanings: Record<string, string>;
  opacity: number;
  play: PlayData | null;
  features: FeatureData | null;
  saliency: Record<string, number> | null;
}

// report/sections/audit.py

export interface PolicyResult {
  name: string;
  returns: NdArray;
  lengths: NdArray;
  endings: Record<string, number>;
  reward_terms: Record<string, Float>;
}

export interface FeatureRange {
  name: string;
  least: Float;
  median: Float;
  greatest: Float;
  low: Float;
  high: Float;
}

export interface AuditData {
  prefix: string;
  policies: PolicyResult[];
  features: FeatureRange[];
  notes: string[];
}

// report/sections/stability.py

export interface ImagePartData {
  name: string;
  share: Float;
  planes: NdArray;
  channels: NdArray | null;
  energy: NdArray;
  backdrop: NdArray;
  fourier: Frequencies;
  windows: NdArray[];
}

export interface VectorPartData {
  name: string;
  share: Float;
  names: string[];
  total: number;
  values: NdArray;
  spreads: NdArray;
  windows: NdArray[];
}

export interface StabilityData {
  notes: string[];
  parts: (ImagePartData | VectorPartData)[];
  states?: number;
  eigenvalues?: NdArray;
  shares?: NdArray;
  trace?: NdArray | null;
  drift?: { first: number; last: number; cosine: Float }[];
}

// report/sections/stress.py

export interface StressData extends ChartGrid {
  disturbances: Disturbance[];
  states: number;
  episodes: number;
  max_steps: number;
  cut: boolean;
  notes: string[];
}

// report/sections/training.py

export interface StateMapData {
  steps: NdArray;
  explained: NdArray;
  values: NdArray;
  exploring: NdArray;
  trained: NdArray;
  left_out: number;
  points: NdArray;
  actions: NdArray;
  action_names: string[];
  continuous: boolean;
  features: NdArray | null;
  feature_names: string[];
  pictures: Bytes | null;
  ends: NdArray | null;
}

export interface SectionExtras {
  facts?: [name: string, value: string | number | null][];
  notes?: string[];
  playable?: boolean;
  map?: StateMapData;
  settings?: Record<string, string>;
}

export interface RunData extends ChartGrid, SectionExtras {
  run: string;
  restarts: number[];
}

// report/sections/trust.py

export interface TrustData {
  faithfulness: Record<string, Float>;
  curves: Record<string, NdArray>;
  hidden_shares: NdArray;
  randomisation: Randomisation | null;
  objects: Record<string, OnObjects> | null;
  verdicts: Record<string, Verdict>;
  notes: string[];
  titles: Record<string, string>;
  baselines: Record<string, string>;
  ranking: string[];
  leads: Record<string, Estimate>;
}

// The dataclasses named above. Fields with compare=False are not sent.

export interface Decisions {
  kind: "probabilities" | "q" | "mean";
  policy: NdArray;
  value: NdArray | null;
  sizes: number[];
}

export interface Disturbance {
  name: string;
  kind: "clean" | "push" | "attack" | "shift" | "deployment";
  unit: string;
  not_applicable: string | null;
  strength: Float;
  quotient: Estimate | null;
  success_rate: Float;
  size: Float;
  trials: StressTrial[];
  breaking_point: Float;
  title: string;
}

export interface Estimate {
  value: Float;
  low: Float;
  high: Float;
}

export interface Finding {
  code: string;
  severity: "info" | "warning" | "error";
  message: string;
  advice: string;
  steps: [first: number, last: number] | null;
  chart: string | null;
  evidence: Record<string, unknown>;
  cause: string | null;
}

export interface Frequencies {
  magnitude: NdArray;
  radii: NdArray;
  profile: NdArray;
}

export interface Group {
  name: string;
  runs: string[];
  /** The comparison section turns each into text. */
  settings: Record<string, string>;
  scores: Record<string, NdArray>;
  iqm: Estimate | null;
  by_environment: Record<string, Estimate>;
}

export interface Improvement {
  better: string;
  worse: string;
  probability: Estimate;
  p_value: number;
}

export interface Labels {
  agent: string;
  environment: string | null;
  play: string | null;
  protocol: string | null;
  actions: string[];
  features: Record<string, string[]>;
  steps_per_second: number;
  crop: Box | null;
  arguments: string | null;
  notes: string[];
}

export interface Moment {
  frame: number;
  kind: "value-drop" | "reward" | "confident" | "unstable";
  text: string;
}

export interface OnObjects {
  ratio: Float;
  distance: Float;
  shares: Record<string, Float>;
  ratios: Record<string, Float>;
}

export interface Outcome {
  code: string;
  status: "fired" | "passed" | "skipped";
  text: string;
  evidence: Record<string, unknown>;
  looks_for: string;
}

export interface Randomisation {
  layers: string[];
  correlations: Record<string, NdArray>;
}

export interface StressTrial {
  strength: Float;
  returns: NdArray;
  score: Estimate;
  size: Float;
  success_rate: Float;
}

export interface Verdict {
  level: "supported" | "mixed" | "unsupported";
  text: string;
}

declare global {
  /** Only on a page with charts. */
  const Plotly: any;

  /** Set by assets/live.js, so a saved page has none. */
  var rlxrayLive:
    | {
        explain(run: string, step: number): Promise<void>;
        hide(
          film: string,
          part: string,
          region: number[] | string[],
          node: HTMLElement,
        ): Promise<void>;
      }
    | undefined;
}
