"""What node classes do with their inputs, as read in their source.

An input that is not listed is harmless on one of ComfyUI's own classes, and judged by its name on any other.
"""

from .roles import Role

# These put out the text of one input unchanged.
TEXT_HOLDERS = {
    "PrimitiveString": "value",
    "PrimitiveStringMultiline": "value",
    "StringConstant": "string",
    "easy string": "value",
}

# These put out no text.
NUMBER_HOLDERS = frozenset({"PrimitiveInt", "PrimitiveFloat", "PrimitiveBoolean"})

# These only make text of their inputs or pass it on, so what matters is where it goes.
TEXT_CLASSES = frozenset(
    {
        *TEXT_HOLDERS,
        "AddTextPrefix",
        "AddTextSuffix",
        "CaseConverter",
        "ComfySwitchNode",
        "ConvertArrayToString",
        "ConvertDictionaryToString",
        "CreateList",
        "CustomCombo",
        "JsonExtractString",
        "MergeTextLists",
        "PreviewAny",
        "RegexExtract",
        "RegexReplace",
        "ReplaceText",
        "SaveText",
        "StringConcatenate",
        "StringFormat",
        "StringReplace",
        "StringSubstring",
        "StringTrim",
        "StripWhitespace",
        "TextToLowercase",
        "TextToUppercase",
        "TruncateText",
        # Of packs.
        "JoinStrings",
        "ShowText|pysssss",
        "StringConstantMultiline",
        "StringFunction|pysssss",
        "Text Concatenate",
        "Text Multiline",
        "easy showAnything",
    }
)

_SAVES_TO_OUTPUT = {"filename_prefix": Role.OUTPUT_NAME}

_COMFYUI = {
    # These check the folder, but not the prefix that they join to it.
    "SaveImageDataSetToFolder": {"folder_name": Role.OUTPUT_NAME, "filename_prefix": Role.WRITE_PATH},
    "SaveImageTextDataSetToFolder": {"folder_name": Role.OUTPUT_NAME, "filename_prefix": Role.WRITE_PATH},
    "SaveTrainingDataset": {"folder_name": Role.OUTPUT_NAME},
    "SaveLoRA": {"prefix": Role.OUTPUT_NAME},
    # Only their lists of choices confine these, and a wire passes those by.
    "DiffusersLoader": {"model_path": Role.READ_PATH},
    "LoadImageDataSetFromFolder": {"folder": Role.READ_PATH},
    "LoadImageTextDataSetFromFolder": {"folder": Role.READ_PATH},
    "LoadVideoDataSetFromFolder": {"folder": Role.READ_PATH},
    "LoadVideoTextDataSetFromFolder": {"folder": Role.READ_PATH},
    # ComfyUI 0.30 confines these, but an app may run on an older one.
    "GeminiInputFiles": {"file": Role.INPUT_NAME},
    "Load3D": {"model_file": Role.INPUT_NAME, "image": Role.INPUT_NAME},
    "Load3DAdvanced": {"model_file": Role.INPUT_NAME},
    "LoadAudio": {"audio": Role.INPUT_NAME},
    "LoadImage": {"image": Role.INPUT_NAME},
    "LoadImageMask": {"image": Role.INPUT_NAME},
    "LoadImageOutput": {"image": Role.INPUT_NAME},
    "LoadLatent": {"latent": Role.INPUT_NAME},
    "LoadVideo": {"file": Role.INPUT_NAME},
    "OpenAIInputFiles": {"file": Role.INPUT_NAME},
    "Painter": {"mask": Role.INPUT_NAME},
    "RecordAudio": {"audio": Role.INPUT_NAME},
    "WebcamCapture": {"image": Role.INPUT_NAME},
    "Rodin3D_Gen25_Image": {"images": Role.PICTURE_OR_PATH},
}

_KJNODES = {
    "CameraPoseVisualizer": {"pose_file_path": Role.READ_ANYWHERE},
    "DecodeAndSaveVideo": _SAVES_TO_OUTPUT,
    "EndRecordCUDAMemoryHistory": {"output_path": Role.WRITE_ANYWHERE},
    "LoadImagesFromFolderKJ": {"folder": Role.READ_ANYWHERE},
    "LoadVideosFromFolder": {"video": Role.READ_ANYWHERE},
    "LoraExtractKJ": _SAVES_TO_OUTPUT,
    "ModelSaveKJ": {**_SAVES_TO_OUTPUT, "model_key_prefix": Role.HARMLESS},
    "SaveImageKJ": {**_SAVES_TO_OUTPUT, "output_folder": Role.WRITE_PATH},
    "SaveImageWithAlpha": _SAVES_TO_OUTPUT,
    "SaveStringKJ": {**_SAVES_TO_OUTPUT, "output_folder": Role.WRITE_PATH},
    "SimpleCalculatorKJ": {"expression": Role.HARMLESS},
    "VisualizeCUDAMemoryHistory": {"snapshot_path": Role.READ_ANYWHERE},
}

_VIDEO_HELPER_SUITE = {
    "VHS_LoadAudio": {"audio_file": Role.READ_ANYWHERE},
    "VHS_LoadImagePath": {"image": Role.READ_ANYWHERE},
    "VHS_LoadImagesPath": {"directory": Role.READ_ANYWHERE},
    "VHS_LoadVideo": {"video": Role.INPUT_NAME},
    "VHS_LoadVideoFFmpeg": {"video": Role.INPUT_NAME},
    "VHS_LoadVideoFFmpegPath": {"video": Role.READ_ANYWHERE},
    "VHS_LoadVideoPath": {"video": Role.READ_ANYWHERE},
    "VHS_PruneOutputs": {"filenames": Role.HARMLESS},
    "VHS_SelectFilename": {"filenames": Role.HARMLESS},
    "VHS_SelectLatest": {"filename_prefix": Role.READ_ANYWHERE},
    "VHS_VideoCombine": _SAVES_TO_OUTPUT,
}

_CUSTOM_SCRIPTS = {
    "LoadText|pysssss": {"file": Role.READ_PATH},
    "MathExpression|pysssss": {"expression": Role.HARMLESS},
    "SaveText|pysssss": {"file": Role.WRITE_PATH},
}

_WAS_NODE_SUITE = {
    "Create Grid Image": {"images_path": Role.READ_ANYWHERE, "pattern_glob": Role.READ_PATH},
    "Create Morph Image": {"output_path": Role.WRITE_ANYWHERE, "filename": Role.WRITE_PATH},
    "Create Morph Image from Path": {
        "input_path": Role.READ_ANYWHERE,
        "input_pattern": Role.READ_PATH,
        "output_path": Role.WRITE_ANYWHERE,
        "filename": Role.WRITE_PATH,
    },
    "Create Video from Path": {
        "input_path": Role.READ_ANYWHERE,
        "output_path": Role.WRITE_ANYWHERE,
        "filename": Role.WRITE_PATH,
    },
    "Diffusers Hub Model Down-Loader": {"repo_id": Role.ADDRESS},
    "Export API": {"output_path": Role.WRITE_ANYWHERE},
    "Image Load": {"image_path": Role.READ_ANYWHERE},
    "Image Save": {"output_path": Role.WRITE_PATH, "filename_prefix": Role.WRITE_PATH},
    "Image Send HTTP": {"url": Role.ADDRESS},
    # These files are unpickled, which runs whatever they hold.
    "Load Cache": {"latent_path": Role.CODE, "image_path": Role.CODE, "conditioning_path": Role.CODE},
    "Load Image Batch": {"path": Role.READ_ANYWHERE, "pattern": Role.READ_PATH},
    "Load Text File": {"file_path": Role.READ_ANYWHERE},
    "Save Text File": {"path": Role.WRITE_ANYWHERE},
    "Text Load Line From File": {"file_path": Role.READ_ANYWHERE},
    "Video Dump Frames": {"video_path": Role.READ_ANYWHERE, "output_path": Role.WRITE_ANYWHERE},
    "Write to GIF": {"output_path": Role.WRITE_ANYWHERE},
    "Write to Video": {"output_path": Role.WRITE_ANYWHERE},
}

_IMPACT_AND_INSPIRE = {
    "ImageSender": _SAVES_TO_OUTPUT,
    "LatentSender": _SAVES_TO_OUTPUT,
    "LoadImageListFromDir //Inspire": {"directory": Role.READ_ANYWHERE},
    "LoadImagesFromDir //Inspire": {"directory": Role.READ_ANYWHERE},
    "SaveLBW //Inspire": _SAVES_TO_OUTPUT,
}

_EASY_USE = {
    "easy imageSave": _SAVES_TO_OUTPUT,
    "easy imagesCountInDirectory": {"directory": Role.READ_ANYWHERE},
    "easy isFileExist": {"file_path": Role.READ_ANYWHERE},
    "easy loadImagesForLoop": {"directory": Role.READ_ANYWHERE},
    "easy saveImageLazy": _SAVES_TO_OUTPUT,
    "easy saveText": {"output_file_path": Role.WRITE_ANYWHERE},
    "easy simpleMath": {"value": Role.FORMULA},
    "easy simpleMathDual": {"value1": Role.FORMULA, "value2": Role.FORMULA},
}

_RGTHREE = {
    "Image Comparer (rgthree)": {"rgthree_comparer": Role.HARMLESS},  # the addresses of its last previews
    "Power Puter (rgthree)": {"code": Role.FORMULA},
}

_TAKES_SETTINGS = {"script": Role.HARMLESS}  # the pack's word for a sampler's extra settings

_EFFICIENCY_NODES = {
    "Evaluate Floats": {"python_expression": Role.FORMULA},
    "Evaluate Integers": {"python_expression": Role.FORMULA},
    "Evaluate Strings": {"python_expression": Role.FORMULA},
    "AnimateDiff Script": _TAKES_SETTINGS,
    "HighRes-Fix Script": _TAKES_SETTINGS,
    "KSampler (Efficient)": _TAKES_SETTINGS,
    "KSampler Adv. (Efficient)": _TAKES_SETTINGS,
    "KSampler SDXL (Eff.)": _TAKES_SETTINGS,
    "Noise Control Script": _TAKES_SETTINGS,
    "Tiled Upscaler Script": _TAKES_SETTINGS,
}

_COMFYROLL = {
    "CR Load Schedule From File": {"input_file_path": Role.READ_ANYWHERE},
    "CR Load Text List": {"input_file_path": Role.READ_ANYWHERE},
    "CR Output Schedule To File": {"output_file_path": Role.WRITE_ANYWHERE},
    "CR Save Text To File": {"output_file_path": Role.WRITE_ANYWHERE},
}

_VISIONATRIX = {
    "VixUiWorkflowMetadata": {"homepage": Role.HARMLESS, "documentation": Role.HARMLESS},
}

KNOWN_INPUTS: dict[str, dict[str, Role]] = {
    **_COMFYUI,
    **_KJNODES,
    **_VIDEO_HELPER_SUITE,
    **_CUSTOM_SCRIPTS,
    **_WAS_NODE_SUITE,
    **_IMPACT_AND_INSPIRE,
    **_EASY_USE,
    **_RGTHREE,
    **_EFFICIENCY_NODES,
    **_COMFYROLL,
    **_VISIONATRIX,
}
