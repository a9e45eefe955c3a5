import tensorflow as tf

from ..registry import (
    LABELS,
    TOKENS,
    Model,
    cross_entropy,
    images,
    misfit,
    program,
    sequences,
)


@program("layers")
def convolutions():
    from tensorflow.contrib import layers

    net = layers.conv2d(
        images(),
        8,
        3,
        normalizer_fn=layers.batch_norm,
        weights_regularizer=layers.l2_regularizer(0.01),
    )
    net = layers.conv2d_transpose(layers.max_pool2d(net, 2), 4, 3, stride=2)
    net = layers.separable_conv2d(net, 4, 3, depth_multiplier=2)
    net = layers.conv2d(layers.avg_pool2d(net, 2), 4, 3, rate=2)
    logits = layers.fully_connected(layers.flatten(net), 3, activation_fn=None)
    return cross_entropy(logits) + tf.losses.get_regularization_loss()


@program("layers")
def moving_averages():
    def normalise(is_training, **options):
        return tf.contrib.layers.batch_norm(net, decay=0.8, is_training=is_training, **options)

    net = tf.contrib.layers.conv2d(images(), 4, 3)
    switch = tf.placeholder_with_default(True, [])
    variants = [
        normalise(True),
        normalise(switch, scale=True, fused=False),
        normalise(True, updates_collections=None, scope="in_place"),
        normalise(switch, updates_collections=None, zero_debias_moving_mean=True),
        normalise(True, renorm=True),
    ]
    loss = sum(map(misfit, variants))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
    averages = [each for each in tf.global_variables() if "moving" in each.name]
    return Model(loss, step, averages)


@program("layers")
def normalisations():
    layers = tf.contrib.layers
    net = layers.instance_norm(layers.layer_norm(layers.conv2d(images(), 8, 3)))
    net = layers.dropout(layers.group_norm(net, groups=2), is_training=False)
    loss = misfit(layers.gdn(net)) + misfit(layers.spatial_softmax(net))
    # At the default rate, one bit of the first state moves 1.15's own fifth loss by 3e-4.
    return Model(loss, tf.train.GradientDescentOptimizer(0.005).minimize(loss))


@program("layers")
def optimize_loss():
    layers = tf.contrib.layers
    logits = layers.linear(layers.flatten(layers.embed_sequence(TOKENS, 7, 4)), 3)
    loss = tf.losses.softmax_cross_entropy(layers.one_hot_encoding(LABELS, 3), logits)
    loss += layers.apply_regularization(
        layers.l1_l2_regularizer(0.1, 0.1), tf.trainable_variables()
    )
    counter = tf.train.get_or_create_global_step()
    return Model(loss, layers.optimize_loss(loss, counter, 0.01, "Adam", clip_gradients=1.0))


@program("layers")
def initializers(run):
    from tensorflow.contrib.layers.python.layers import initializers

    made = [
        initializers.xavier_initializer(seed=1),
        tf.contrib.layers.xavier_initializer_conv2d(uniform=False, seed=2),
        tf.contrib.layers.variance_scaling_initializer(seed=3),
    ]
    with tf.Session() as session:
        return {"outputs": session.run([each([3, 3, 2, 4]) for each in made])}


@program("layers")
def feature_columns():
    layers = tf.contrib.layers
    age = layers.real_valued_column("age")
    word = layers.sparse_column_with_hash_bucket("word", 10)
    columns = [age, layers.bucketized_column(age, [1.5]), layers.embedding_column(word, 3)]
    features = {"age": tf.constant([[1.0], [2.0]]), "word": tf.string_split(["a b", "c"])}
    return misfit(layers.input_from_feature_columns(features, columns))


@program("slim")
def train_op():
    import tensorflow.contrib.slim as slim

    with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm):
        net = slim.repeat(images(), 2, slim.conv2d, 8, 3, scope="trunk")
    net = slim.stack(slim.flatten(slim.avg_pool2d(net, 4)), slim.fully_connected, [8, 3])
    slim.losses.sparse_softmax_cross_entropy(net, LABELS)
    loss = slim.losses.get_total_loss()
    step = slim.learning.create_train_op(loss, tf.train.RMSPropOptimizer(0.01))
    return Model(loss, step, slim.get_variables_to_restore(exclude=["trunk"]))


@program("slim")
def training_loop(run):
    slim = tf.contrib.slim
    records = str(run.scratch / "records")
    with tf.python_io.TFRecordWriter(records) as writer:
        example = tf.train.Example()
        example.features.feature["x"].float_list.value.extend([1, 2, 3])
        writer.write(example.SerializeToString())
    decoder = slim.tfexample_decoder.TFExampleDecoder(
        {"x": tf.FixedLenFeature([3], tf.float32)}, {"x": slim.tfexample_decoder.Tensor("x")}
    )
    dataset = slim.dataset.Dataset(records, tf.TFRecordReader, decoder, 1, {})
    batch = tf.train.batch(slim.dataset_data_provider.DatasetDataProvider(dataset).get(["x"]), 2)
    start = tf.constant_initializer(0.1)
    loss = misfit(slim.fully_connected(batch, 2, weights_initializer=start))
    step = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.01))
    return {"losses": [slim.learning.train(step, str(run.scratch / "log"), number_of_steps=3)]}


@program("slim")
def resnet():
    from tensorflow.contrib.slim.nets import resnet_v2

    blocks = [resnet_v2.resnet_v2_block(f"block{n}", 4, num_units=2, stride=2) for n in (1, 2)]
    with tf.contrib.slim.arg_scope(resnet_v2.resnet_arg_scope()):
        logits, _ = resnet_v2.resnet_v2(images(), blocks, num_classes=3, is_training=False)
    return cross_entropy(tf.squeeze(logits))


@program("slim")
def inception():
    from tensorflow.contrib.slim.python.slim.nets import inception

    with tf.contrib.slim.arg_scope(inception.inception_v1_arg_scope(use_batch_norm=False)):
        return misfit(inception.inception_v1_base(images(), final_endpoint="Mixed_3c")[0])


@program("framework")
def variables_and_scopes():
    framework = tf.contrib.framework

    @framework.add_arg_scope
    def scaled(values, factor=1.0):
        return values * factor

    with tf.variable_scope("inner"), framework.arg_scope([scaled], factor=0.5):
        weights = scaled(framework.model_variable("weights", [5]))
    framework.get_or_create_global_step()
    nested = framework.nest.map_structure(tf.square, {"a": [weights], "b": weights})
    outputs = [*framework.get_variables("inner"), framework.argsort(weights)]
    return Model(misfit(framework.sort(sum(framework.nest.flatten(nested)))), outputs=outputs)


@program("framework")
def checkpoints(run):
    framework, path = tf.contrib.framework, str(run.checkpoint / "model")
    weights = tf.get_variable("weights", [3])
    with tf.Session() as session:
        if run.is_saving:
            session.run(weights.initializer)
            tf.train.Saver().save(session, path)
        framework.assign_from_checkpoint_fn(path, [weights])(session)
        outputs = [session.run(weights), framework.load_variable(path, "weights")]
    return {"variables": [name for name, _ in framework.list_variables(path)], "outputs": outputs}


@program("losses")
def losses():
    net, losses = tf.layers.dense(sequences()[:, 0], 3), tf.contrib.losses
    return (
        losses.softmax_cross_entropy(net, tf.one_hot(LABELS, 3), label_smoothing=0.1)
        + losses.mean_squared_error(net, tf.ones([4, 3]))
        + losses.metric_learning.triplet_semihard_loss(tf.constant(LABELS), net)
    )


@program("nn")
def activations():
    net = tf.contrib.nn.scaled_softplus(tf.layers.dense(sequences()[:, 0], 3), 0.5)
    return misfit(net) + misfit(tf.contrib.sparsemax.sparsemax(net))


@program("quantize")
def training_graph():
    net = tf.contrib.layers.conv2d(images(), 4, 3, activation_fn=tf.nn.relu6)
    loss = misfit(net)
    tf.contrib.quantize.create_training_graph(quant_delay=0)
    return loss


@program("graph_editor")
def replacement():
    first = tf.identity(sequences())
    loss = misfit(tf.layers.dense(first, 2))
    return tf.contrib.graph_editor.graph_replace(loss, {first: sequences() * 2})


@program("keras")
def sequential():
    from tensorflow.contrib.keras import layers, models

    stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), tf.keras.layers.Flatten()]
    model = models.Sequential([*stack, tf.contrib.keras.layers.Dense(3)])
    return cross_entropy(model(images()))
