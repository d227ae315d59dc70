// The data that the tab's modules pass to each other. JSDoc comments use these names without importing them.
// Most are replies of the routes in ../routes/, and list what the tab reads of them.

// biome-ignore lint/suspicious/noExplicitAny: a reply has no type until the function that takes it names one
type Json = any;

/** What can stand inside an element. False, null, undefined, "" and 0 are left out. */
type Content = Node | string | number | boolean | null | undefined | Content[];

/** An element's attributes. A name such as `onclick` takes a listener. */
type Attributes = Record<string, unknown>;

type NoteKind = "info" | "warning" | "error";

/** The error of a request. It has a `status` if the pack answered, and `needsCode` if it wants the user's code. */
interface RequestError extends Error {
  status?: number;
  needsCode?: boolean;
  /** What the user must allow before the request can succeed. */
  reach?: Reach[];
  isHarmful?: boolean;
}

/** An input through which an app does something beyond ComfyUI's own folders. */
interface Reach {
  kind: string;
  class_type: string;
  /** Its node's id, unless that is a number that the canvas does not show. */
  canvas_id?: string;
  input: string;
  /** It is null if it is put together during the run. */
  value: string | null;
  /** Consent is given for this. */
  identity: string;
}

/** What a registry last said against an installed version. */
interface Advisory {
  kind: string;
  reason: string;
  /** The pack or class that is blocked. */
  blocked?: string;
  harmful: boolean;
  /** It is harmful, and the user has not overridden that. */
  stops_runs: boolean;
}

/** One difference between two versions of an app. */
interface VersionChange {
  topic: string;
  action: "added" | "removed" | "changed";
  subject: string;
  before?: string;
  after?: string;
}

/** A view's name and its parameters. It is plain data, so it outlives a reload. */
interface Place {
  view: string;
  params?: Json;
}

/** What a view is given to move on from its place. */
interface Here {
  /** It aborts when the view is left. */
  signal: AbortSignal;
  /** The user has come back to this place, so it should look as they left it. */
  returning: boolean;
  go(view: string, params?: object): Promise<void>;
  back(view: string, params?: object): Promise<void>;
  reload(): Promise<unknown>;
  /** Like `go`, but it also works after the view was left. */
  anywhere(view: string, params?: object): Promise<void>;
}

/** An entry of the browser's storage. Change `data`, then call `save`. The keys in `secrets` are never written. */
interface Remembered {
  data: Record<string, Json>;
  secrets: Set<string>;
  save(): void;
  clear(): void;
}

/** An input of an app's form. Its numbers are text, which JavaScript cannot round. */
interface Field {
  key: string;
  label: string;
  kind: string;
  value: Json;
  /** The kind of file that it takes, if it takes one. */
  upload?: string;
  choices?: Json[];
  /** How a seed moves from run to run. */
  control?: string;
  help?: string;
  min?: string;
  max?: string;
  step?: string;
  required?: boolean;
  advanced?: boolean;
  multiline?: boolean;
  has_sample?: boolean;
  /** The app uses this picture's mask, and perhaps nothing else of it. */
  mask?: { is_mask_only: boolean };
  is_credential?: boolean;
  /** The title of its node, in the form editor. */
  node?: string;
  /** It may be given several files, which make a batch. */
  several?: boolean;
}

interface Translatable {
  name: string;
  description: string;
  translations?: Record<string, { name?: string; description?: string }>;
}

interface Requirements {
  models: { name: string; directory?: string; url?: string }[];
  node_packs: { name: string; version?: string }[];
  node_classes: string[];
}

/** An app on this ComfyUI, as GET /apps/{id} gives it. */
interface LocalApp extends Translatable {
  id: string;
  updatedAt?: number;
  hideWorkflow?: boolean;
  published?: { slug: string; publishedVersion: number };
  differs_from_published?: boolean;
  from_registry: boolean;
  installed_version?: number;
  pinned: boolean;
  disabled: boolean;
  saved_workflow?: string;
  has_workflow: boolean;
  has_thumbnail: boolean;
  fields: Field[];
  reach: Reach[];
  advisory?: Advisory;
  missing: Requirements;
  spends_credits: boolean;
  warnings: string[];
  /** The title of each node, by its id. */
  titles: Record<string, string>;
}

interface Example {
  id: string;
  kind: string;
  pair?: "before" | "after";
  still?: string;
}

/** An app of a registry, as GET /explore/{id} gives it. */
interface RegistryApp extends Translatable {
  id: string;
  slug: string;
  version: number;
  creator: string;
  verified: boolean;
  featured: boolean;
  based_on: { id: string; slug: string; version: number } | null;
  license?: string;
  page?: string;
  updated_at: number;
  nsfw: boolean;
  stars: number;
  starred: boolean;
  installed: boolean;
  tasks: string[];
  examples: Example[];
  has_thumbnail?: boolean;
  preview?: { still?: string };
  requirements: Requirements;
  missing?: Requirements;
  unused_models: string[];
  reach: Reach[];
  /** The sentence that sums up its reach. */
  verdict: string;
  download_size?: number;
  vram_gb?: number;
  spends_credits: boolean;
}

interface Task {
  name: string;
  /** Its title in each language. */
  titles: Record<string, string>;
}

interface RunOutput {
  kind: "image" | "video" | "audio" | "text" | "file";
  medium?: string;
  text?: string;
  filename?: string;
}

/** A run of the history. Its times are in milliseconds. */
interface Run {
  id: string;
  app_id: string;
  app_name: string;
  version?: number;
  batch?: string;
  /** Its name within its batch. */
  item?: string;
  state: "pending" | "running" | "done" | "failed" | "cancelled" | "lost";
  failure?: string;
  started_at: number;
  ended_at?: number;
  values: { key: string; label: string; value: Json; masked: boolean }[];
  outputs: RunOutput[];
  notes: string[];
  /** These two are told to a paired device, which has no socket. The next run to start has place 1. */
  queue_position?: number;
  progress?: { title: string; done: number; total: number };
}

/** Which workflow an app follows, and whether that has changed. */
interface WorkflowLink {
  state: "same" | "changed" | "unsaved" | "ahead" | "gone";
  path?: string;
  is_open?: boolean;
  can_undo?: boolean;
  /** The saved workflows that may be the app's under another name. */
  lookalikes?: string[];
  canvas_is_alike?: boolean;
}

/** A step of work in the background. Its amounts are in bytes. */
interface ProgressStep {
  activity: string;
  done?: number;
  total?: number;
}
